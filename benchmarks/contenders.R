# Times one of R's contenders, as contenders.py does. Start-up and loading are not counted.
arguments <- commandArgs(trailingOnly = TRUE)
contender <- arguments[1]
folder <- arguments[2]
columns <- as.integer(arguments[3])
quantile <- as.numeric(arguments[4])
package <- sub("-.*", "", contender)
if (!suppressMessages(requireNamespace(package, quietly = TRUE))) {
  cat("null\n")
  quit()
}

load_array <- function(name) {
  path <- file.path(folder, paste0(name, ".bin"))
  if (file.exists(path)) readBin(path, "double", file.size(path) / 8)
}
X <- matrix(load_array("X"), ncol = columns, byrow = TRUE)
y <- load_array("y")
weights <- load_array("weights")

if (package == "glmnet") {
  lambda <- load_array("penalties") / (2 * length(y))
  # The folds run on both cores where doMC is installed.
  parallel <- length(X) > 1e5 && requireNamespace("doMC", quietly = TRUE)
  if (parallel) doMC::registerDoMC(2)
  run <- function() {
    found <- glmnet::cv.glmnet(X, y, weights = weights, lambda = lambda, nfolds = 10,
                               standardize = FALSE, parallel = parallel)
    c(2 * length(y) * found$lambda.min, as.numeric(coef(found, s = "lambda.min")))
  }
} else {
  X <- cbind(1, X)
  if (!is.null(weights)) {
    X <- X * weights
    y <- y * weights
  }
  method <- sub(".*-", "", contender)
  run <- function() c(0, quantreg::rq.fit(X, y, quantile, method)$coefficients)
}

resident <- function(field) {
  if (!file.exists("/proc/self/status")) return(NA)
  1024 * as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
}
set.seed(0)
invisible(gc())
if (file.exists("/proc/self/clear_refs")) cat("5", file = "/proc/self/clear_refs")
before <- resident("VmRSS")
times <- c()
while (length(times) < 2 || (sum(times) < 2 && length(times) < 200)) {
  start <- Sys.time()
  found <- suppressMessages(suppressWarnings(run()))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (length(times) == 1) memory <- resident("VmHWM") - before
}
digits <- sprintf("%.17g", found)
cat(sprintf('{"seconds": %g, "memory": %s, "penalty": %s, "intercept": %s, "coef": [%s]}\n',
            min(times), ifelse(is.na(memory), "null", sprintf("%.0f", memory)), digits[1], digits[2],
            paste(digits[-(1:2)], collapse = ",")))
