# Writes values.json, which the tests compare with. From the project's root:
#   Rscript tests/r/values.R FOLDER_OF_REFERENCE_DATA
suppressMessages({
  library(MASS)
  library(sandwich)
  library(glmnet)
  library(statmod)
})
exact <- glm.control(epsilon = 1e-15, maxit = 500)
errors <- function(covariance) unname(sqrt(diag(covariance)))

describe <- function(formula, family, data, cluster) {
  start <- suppressWarnings(coef(glm(formula, family, data, control = exact)))
  for (again in 1:20) {  # Scoring converges only linearly, and R tests the deviance alone.
    fit <- suppressWarnings(glm(formula, family, data, start = start, control = exact))
    start <- coef(fit)
  }
  list(
    estimate = unname(coef(fit)), classical = errors(vcov(fit)), robust = errors(vcovHC(fit, "HC3")),
    CR1 = errors(vcovCL(fit, cluster, type = "HC1")), p_value = unname(summary(fit)$coefficients[, 4]),
    deviance = deviance(fit), null_deviance = fit$null.deviance, aic = AIC(fit),
    dispersion = summary(fit)$dispersion
  )
}

insurance <- transform(Insurance, Group = factor(Group, ordered = FALSE), Age = factor(Age, ordered = FALSE))
mroz <- carData::Mroz
values <- list(
  insurance = describe(Claims ~ District + Group + Age + offset(log(Holders)), poisson, insurance, 1:64 %% 16),
  mroz = describe(lfp ~ k5 + k618 + age + wc + hc + lwg + inc, binomial, mroz, mroz$age),
  menarche = describe(cbind(Menarche, Total - Menarche) ~ Age, binomial, menarche, 1:25 %% 5),
  trees = describe(Volume ~ Girth + Height, Gamma("log"), trees, 1:31 %% 8),
  claims = describe(Claims ~ District + Group + Age + offset(log(Holders)), tweedie(1.4, 0), insurance, 1:64 %% 16)
)

huber <- rlm(stack.loss ~ ., stackloss, acc = 1e-15, maxit = 1000)
values$stackloss <- list(
  estimate = unname(coef(huber)), scale = huber$s, classical = unname(summary(huber)$coefficients[, 2])
)

# glmnet divides the target by its standard deviation, and rescales the factors to a mean of 1.
hitters <- na.omit(read.csv(file.path(commandArgs(TRUE)[1], "tables/hitters.csv"))[-1])
x <- model.matrix(Salary ~ ., hitters)[, -1]
net <- glmnet(x, hitters$Salary, alpha = 0.5, lambda = c(100, 20, 2), control = list(thresh = 1e-28, maxit = 1e9),
              penalty.factor = as.numeric(colnames(x) != "Years"))
values$hitters <- list(alpha = 0.5, lambda = net$lambda, estimate = unname(t(as.matrix(coef(net)))))

jsonlite::write_json(values, "tests/r/values.json", digits = NA, auto_unbox = TRUE)
