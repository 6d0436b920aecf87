# Times one of R's contenders, as contenders.py does. Start-up and loading are not counted.
arguments <- commandArgs(trailingOnly = TRUE)
contender <- arguments[1]
folder <- arguments[2]
columns <- as.integer(arguments[3])
quantile <- as.numeric(arguments[4])
task <- arguments[5]
package <- sub("-.*", "", contender)
if (!suppressMessages(requireNamespace(package, quietly = TRUE))) {
  cat("null\n")
  quit()
}

load_array <- function(name) {
  path <- file.path(folder, paste0(name, ".bin"))
  if (file.exists(path)) readBin(path, "double", file.size(path) / 8)
}
y <- load_array("y")
path <- file.path(folder, "X.csc")
sparse <- file.exists(path)
if (sparse) {
  stored <- readBin(path, "double", file.size(path) / 8)
  count <- stored[length(stored)]
  X <- Matrix::sparseMatrix(i = stored[count + 1:count], p = stored[-(1:(2 * count))], x = stored[1:count],
                            dims = c(length(y), columns), index1 = FALSE)
} else {
  X <- matrix(load_array("X"), ncol = columns, byrow = TRUE)
}
weights <- load_array("weights")

if (package == "glmnet") {
  logistic <- grepl("logistic", task)
  # glmnet measures the squares of its elastic net against the target's standard deviation.
  l1 <- if (grepl("elastic", task)) 0.5 else 1
  factor <- l1 + 2 * (1 - l1) * sqrt(mean((y - mean(y))^2))
  lambda <- load_array("penalties") * factor / (2 * length(y))
  # The folds run on both cores where doMC is installed.
  parallel <- length(X) > 1e5 && requireNamespace("doMC", quietly = TRUE)
  if (parallel) doMC::registerDoMC(2)
  run <- function() {
    found <- glmnet::cv.glmnet(X, y, weights = weights, lambda = lambda, alpha = l1 / factor,
                               nfolds = if (logistic || sparse) 5 else 10,
                               family = if (logistic) "binomial" else "gaussian",
                               standardize = FALSE, parallel = parallel)
    c(2 * length(y) * found$lambda.min / factor, as.numeric(coef(found, s = "lambda.min")))
  }
} else if (package == "MASS") {
  X <- cbind(1, X)
  run <- function() c(0, MASS::rlm(X, y)$coefficients)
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
