# fixest's best time and first estimate: Rscript formulas.R FOLDER FORMULA FAMILY CLUSTER.
suppressMessages(library(fixest))
given <- commandArgs(TRUE)
files <- list.files(given[1], "bin$", full.names = TRUE)
table <- as.data.frame(sapply(sub(".bin", "", basename(files)), simplify = FALSE, function(name) {
  file <- file.path(given[1], paste0(name, ".bin"))
  values <- readBin(file, "double", file.size(file) / 8)
  if (all(values == round(values))) as.integer(values) else values
}))
fit <- if (given[3] == "poisson") fepois else feols
errors <- if (given[4] == "") "hetero" else as.formula(paste("~", given[4]))
formula <- as.formula(sub("C(", "factor(", given[2], fixed = TRUE))
times <- c()
while (length(times) < 4 && sum(times) < 4)
  times <- c(times, system.time(model <- fit(formula, table, vcov = errors, nthreads = 2, notes = FALSE))[[3]])
cat(min(times), sprintf("%.15g", coef(model)[["x0"]]))
