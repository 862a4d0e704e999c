# Makes the reference values that the tests compare riskglass with. Run it in this folder:
#
#   Rscript make.R
#
# It needs MASS and the packages below. The patients are simulated here, and every value is computed
# from patients.csv as it is stored.

packages <- c("jsonlite", "lavaan", "metafor", "pmsampsize", "pROC", "psych", "rms", "sandwich", "survey")
suppressMessages({
  library(pROC)
  library(rms)
  library(survey)
})
precise <- glm.control(epsilon = 1e-14, maxit = 100)

save_values <- function(name, values) {
  jsonlite::write_json(values, paste0(name, ".json"), auto_unbox = TRUE, digits = NA, pretty = TRUE)
}
by_name <- function(names, compute) sapply(names, compute, simplify = FALSE)

save_values("versions", c(
  R = as.character(getRversion()),
  by_name(packages, function(name) as.character(packageVersion(name)))
))

# Patients -----------------------------------------------------------------------------------------

set.seed(20240)
n <- 300
d <- data.frame(
  age = round(rnorm(n, 55, 12)),
  glucose = round(rlnorm(n, 4.6, 0.45)),
  bmi = round(rnorm(n, 27, 4), 1),
  visits = rpois(n, 1.2),
  height = round(rnorm(n, 170, 9)),
  ward = sample(c("a", "b", "c"), n, replace = TRUE),
  smoker = rbinom(n, 1, 0.12),
  cluster = rep(1:60, each = 5)
)
truth <- with(d, -0.9 + 0.05 * (age - 55) + 1.6 * (log(glucose) - 4.6) + 0.1 * (bmi - 27))
d$y <- rbinom(n, 1, plogis(truth + rnorm(60, 0, 0.5)[d$cluster]))
# Older patients and events were sampled more often, so weights change every answer.
d$weight <- round(rlnorm(n, 7, 0.4) * ifelse(d$age > 60, 0.4, 1) * ifelse(d$y == 1, 0.5, 1), 1)
d$copies <- sample(0:4, n, replace = TRUE)

# Three models' risks: about right, in six steps (so with ties), and too high and too extreme.
d$fair <- round(plogis(truth + rnorm(n, 0, 0.3)), 6)
d$stepped <- c(0.08, 0.16, 0.27, 0.38, 0.55, 0.76)[
  findInterval(truth + rnorm(n, 0, 0.6), c(-2, -1.3, -0.7, 0, 0.7)) + 1
]
d$bold <- round(plogis(1 + 1.6 * (truth + rnorm(n, 0, 0.7))), 6)
models <- c("fair", "stepped", "bold")

odds <- exp(outer(truth, 0:3 * 0.7) + matrix(rnorm(4 * n, 0, 0.5), n) + rep(0:3 * 0.6, each = n))
stages <- paste0("p", 1:4)
d[stages] <- round(odds / rowSums(odds), 6)
d$p4 <- round(1 - d$p1 - d$p2 - d$p3, 6)
d$stage <- apply(odds, 1, function(chances) sample(4, 1, prob = chances))

first <- rnorm(n)
second <- 0.3 * first + rnorm(n)
items <- paste0("q", 1:7)
d[items] <- round(
  outer(first, c(0.9, 0.8, 0.6, 0.5, 0, 0, 0)) + outer(second, c(0, 0, 0, 0.1, 0.8, 0.7, 0.5)) +
    rnorm(7 * n, 0, 0.7), 2
)
# With this in place of q1, the first factor is measured all but exactly: a Heywood case.
d$total <- round(d$q2 + d$q3 + d$q4 + rnorm(n, 0, 0.2), 2)

write.csv(d, "patients.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("patients.csv")

# Proportions --------------------------------------------------------------------------------------

proportion <- function(hits, size) {
  list(
    hits = hits, size = size,
    wilson = c(suppressWarnings(prop.test(hits, size, correct = FALSE))$conf.int),
    clopper_pearson = c(binom.test(hits, size)$conf.int)
  )
}
p_values <- c(0.03, 0.001, 0.2, 0.03, 0.012, 0.7, 0.04)
save_values("proportions", list(
  intervals = Map(proportion, c(0, 1, 6, 12, 47, 3), c(12, 12, 12, 12, 190, 2000)),
  p = p_values, holm = p.adjust(p_values, "holm")
))

# A yes/no outcome ---------------------------------------------------------------------------------

curve_of <- function(event, score) roc(event, score, levels = 0:1, direction = "<")

lowess_gaps <- function(event, risk, ...) {
  line <- lowess(risk, event, iter = 0, ...)
  gap <- abs(approx(line$x, line$y, risk, ties = mean)$y - risk)
  unname(c(mean(gap), quantile(gap, c(0.5, 0.9, 1))))
}

at_threshold <- function(threshold, risk) {
  cells <- table(d$y, factor(risk >= threshold, c(FALSE, TRUE)))
  harm <- threshold / (1 - threshold)
  list(
    threshold = threshold, confusion = matrix(cells, 2),
    net_benefit = (cells[2, 2] - harm * cells[1, 2]) / n,
    treat_all = mean(d$y) - harm * mean(1 - d$y),
    sensitivity = proportion(cells[2, 2], sum(cells[2, ]))$wilson,
    specificity = proportion(cells[1, 1], sum(cells[1, ]))$wilson,
    ppv = proportion(cells[2, 2], sum(cells[, 2]))$wilson,
    npv = proportion(cells[1, 1], sum(cells[, 1]))$wilson
  )
}

save_values("binary", by_name(models, function(model) {
  risk <- d[[model]]
  curve <- curve_of(d$y, risk)
  line <- glm(d$y ~ qlogis(risk), binomial, control = precise)
  level <- glm(d$y ~ offset(qlogis(risk)), binomial, control = precise)
  list(
    auroc = c(auc(curve)), delong_variance = var(curve), delong = c(ci.auc(curve))[-2],
    youden = coords(curve, "best")$threshold[1],
    val_prob = as.list(val.prob(risk, d$y, pl = FALSE)),
    calibration_slope = unname(coef(summary(line))[2, 1:2]),
    calibration_intercept = unname(coef(summary(level))[1, 1:2]),
    observed_over_expected = mean(d$y) / mean(risk),
    log_loss = -mean(log(ifelse(d$y == 1, risk, 1 - risk))),
    lowess = lowess_gaps(d$y, risk), lowess_everywhere = lowess_gaps(d$y, risk, delta = 0),
    thresholds = lapply(c(0.2, 0.5), at_threshold, risk)
  )
}))

save_values("paired", by_name(models[-1], function(model) {
  test <- roc.test(curve_of(d$y, d$fair), curve_of(d$y, d[[model]]), method = "delong")
  list(difference = unname(-diff(test$estimate)), interval = c(test$conf.int), p = test$p.value)
}))

rising <- isoreg(d$fair, d$y)
save_values("isotonic", list(fitted = rising$yf[order(rising$ord)][1:40]))

# Several classes ----------------------------------------------------------------------------------

multiclass <- function(d) {
  risk <- as.matrix(d[stages])
  colnames(risk) <- 1:4
  has <- sapply(1:4, function(stage) as.integer(d$stage == stage))
  cells <- matrix(table(d$stage, factor(apply(risk, 1, which.max), 1:4)), 4)
  kappas <- suppressWarnings(psych::cohen.kappa(cells))
  each <- sapply(1:4, function(stage) c(auc(curve_of(has[, stage], risk[, stage]))))
  list(confusion = cells, by_class = each, measures = list(
    auroc = mean(each), auroc_micro = c(auc(curve_of(c(has), c(risk)))),
    auroc_hand_till = c(multiclass.roc(factor(d$stage), risk, direction = ">")$auc),
    brier = sum((has - risk)^2) / nrow(d), log_loss = -sum(has * log(risk)) / nrow(d),
    kappa = kappas$kappa, weighted_kappa = kappas$weighted.kappa
  ))
}
copied <- d[rep(seq_len(n), d$copies), ]
save_values("multiclass", list(plain = multiclass(d), copied = multiclass(copied)))

# Proportional odds: plain, weighted, and with a ridge penalty on scaled columns.
proportional_odds <- function(d, weights) {
  fit <- MASS::polr(factor(stage) ~ age + bmi + smoker, d, weights = weights,
                    control = list(reltol = 1e-15, maxit = 1000))
  list(slopes = unname(coef(fit)), cuts = unname(fit$zeta), risks = unname(fitted(fit)[1:10, ]))
}
ridge <- lrm.fit(scale(d[c("age", "bmi")]), d$stage, penalty.matrix = diag(30, 2), eps = 1e-10)
save_values("ordinal", list(
  plain = proportional_odds(d, rep(1, n)), weighted = proportional_odds(d, d$copies + 1),
  ridge = list(cuts = -unname(coef(ridge)[1:3]), slopes = unname(coef(ridge)[4:5]))
))

# Logistic regression ------------------------------------------------------------------------------

predictors <- c("age", "glucose", "bmi", "visits", "height")
regress <- function(terms) glm(reformulate(terms, "y"), binomial, d, control = precise)
regression <- function(fit) {
  table <- unname(coef(summary(fit)))
  list(
    terms = names(coef(fit))[-1], coefficients = table[, 1], errors = table[, 2], p = table[, 4],
    odds_ratios = unname(exp(cbind(coef(fit), confint.default(fit)))),
    deviance = deviance(fit), null_deviance = fit$null.deviance
  )
}

kept <- predictors
removed <- list()
while (max(p <- coef(summary(regress(kept)))[kept, 4]) > 0.05) {
  removed[[names(which.max(p))]] <- max(p)
  kept <- setdiff(kept, names(removed))
}
wards <- regTermTest(regress(c("age", "ward")), "ward", df = Inf)
clustered <- sandwich::vcovCL(regress(predictors), cluster = d$cluster, type = "HC0")

# The bootstrap is random, so its mean and spread over seeds are kept.
bootstrap <- function(...) {
  fit <- lrm(reformulate(predictors, "y"), d, x = TRUE, y = TRUE)
  runs <- sapply(1:12, function(seed) {
    set.seed(seed)
    capture.output(found <- rms::validate(fit, B = 100, ...)[, "index.corrected"])
    c((found[["Dxy"]] + 1) / 2, found[["Slope"]], found[["B"]])
  })
  rownames(runs) <- c("auroc", "calibration_slope", "brier")
  apply(runs, 1, function(values) list(mean = mean(values), sd = sd(values)))
}

save_values("logistic", list(
  full = regression(regress(predictors)), backward = regression(regress(kept)), removed = removed,
  wards = c(wards$chisq, wards$df, wards$p), clustered_errors = unname(sqrt(diag(clustered))),
  apparent_auroc = c(auc(curve_of(d$y, fitted(regress(predictors))))),
  bootstrap = list(
    full = bootstrap(), backward = bootstrap(bw = TRUE, rule = "p", type = "individual", sls = 0.05)
  )
))

# Sampling weights: each value with its standard error, for 60 clusters -----------------------------

design <- svydesign(~cluster, weights = ~weight, data = d)
with_error <- function(found, at = 1) unname(c(coef(found)[at], SE(found)[at]))
survey_fit <- function(formula) svyglm(formula, design, family = quasibinomial, control = precise)
pairs_in_order <- function(weight, d) {
  pairs <- outer(weight * d$y, weight * (1 - d$y))
  sum(pairs * (sign(outer(d$stepped, d$stepped, "-")) + 1) / 2) / sum(pairs)
}
weighted <- survey_fit(reformulate(predictors, "y"))
by_stage <- function(values) {
  test <- regTermTest(svyglm(values ~ factor(stage), update(design, values = values)), ~ factor(stage))
  c(test$Ftest, test$df, test$ddf, test$p)
}
f_test <- function(test) unname(c(test$statistic, test$parameter, test$p.value))
midranks <- sapply(d$visits, function(x) sum(d$weight * (sign(x - d$visits) + 1) / 2))

save_values("weighted", list(
  prevalence = with_error(svymean(~y, design)),
  brier = with_error(svymean(~ I((y - stepped)^2), design)),
  log_loss = with_error(svymean(~ I(-log(ifelse(y == 1, stepped, 1 - stepped))), design)),
  observed_over_expected = with_error(svyratio(~y, ~stepped, design)),
  sensitivity = with_error(svyratio(~ I(y * (stepped >= 0.3)), ~y, design)),
  ppv = with_error(svyratio(~ I(y * (stepped >= 0.3)), ~ I(1 * (stepped >= 0.3)), design)),
  calibration_slope = with_error(survey_fit(y ~ qlogis(stepped)), 2),
  calibration_intercept = with_error(survey_fit(y ~ offset(qlogis(stepped)))),
  # This error is the jackknife's, which is close to that of linearisation but not the same.
  auroc = with_error(withReplicates(as.svrepdesign(design, type = "JK1"), pairs_in_order)),
  net_benefit = coef(svymean(~ I((stepped >= 0.2) * (y - (1 - y) / 4)), design))[[1]],
  coefficients = unname(coef(weighted)), errors = unname(SE(weighted)),
  kmo = psych::KMO(cov2cor(cov.wt(d[items], d$weight)$cov))$MSA,
  sd = sqrt(svyvar(~bmi, svydesign(~1, weights = ~weight, data = d))[1]),
  means_by_stage = by_stage(d$bmi), ranks_by_stage = by_stage(midranks),
  t_test_p = svyttest(bmi ~ y, design)$p.value[[1]],
  rank_test_p = svyranktest(bmi ~ y, design)$p.value[[1]],
  rao_scott = f_test(svychisq(~ stage + ward, design)),
  quartiles_of_copies = unname(Hmisc::wtd.quantile(d$bmi, d$copies, 1:3 / 4)),
  lowess_of_copies = lowess_gaps(copied$y, copied$fair),
  youden_of_copies = coords(curve_of(copied$y, copied$fair), "best")$threshold[1]
))

# The tests of a Table 1 ---------------------------------------------------------------------------

result <- function(test) {
  list(statistic = test$statistic[[1]], df = I(as.numeric(test$parameter)), p = test$p.value)
}
two_groups <- function(name) {
  groups <- rev(split(d[[name]], d$y))
  list(
    means = unname(sapply(groups, mean)), sds = unname(sapply(groups, sd)),
    quartiles = unname(t(sapply(groups, quantile, 1:3 / 4))),
    welch = result(t.test(groups[[1]], groups[[2]])),
    mann_whitney = result(wilcox.test(groups[[1]], groups[[2]], exact = FALSE)),
    shapiro = result(shapiro.test(groups[[1]])),
    standardised = unname(-diff(sapply(groups, mean))) / sqrt(mean(sapply(groups, var))),
    anova = result(oneway.test(d[[name]] ~ d$stage, var.equal = TRUE)),
    kruskal_wallis = result(kruskal.test(d[[name]], d$stage))
  )
}
counts <- function(name) {
  cells <- table(d$smoker, d[[name]])
  list(
    table = matrix(cells, 2), fisher = fisher.test(cells)$p.value,
    chi_squared = result(suppressWarnings(chisq.test(cells, correct = FALSE)))
  )
}
save_values("differences", list(
  numbers = by_name(c("age", "glucose", "visits"), two_groups),
  counts = by_name(c("y", "ward", "stage"), counts)
))

# Factors ------------------------------------------------------------------------------------------

explored <- function(names) {
  fit <- function(rotation) {
    factanal(d[names], 2, rotation = rotation, control = list(opt = list(factr = 1000)))
  }
  found <- fit("varimax")
  sphericity <- psych::cortest.bartlett(cor(d[names]), n)
  components <- eigen(cor(d[names]))
  list(
    columns = names, uniquenesses = unname(found$uniquenesses),
    loadings = unname(found$loadings[, ]), unrotated = unname(fit("none")$loadings[, ]),
    fit = unname(c(found$STATISTIC, found$dof, found$PVAL)), kmo = psych::KMO(d[names])$MSA,
    bartlett = c(sphericity$chisq, sphericity$df),
    eigenvalues = components$values, components = components$vectors[, 1:2]
  )
}
confirmed <- lavaan::cfa("a =~ q1 + q2 + q3 + q4 \n b =~ q5 + q6 + q7", d)
standard <- lavaan::lavInspect(confirmed, "std")
save_values("factors", list(
  ordinary = explored(items), heywood = explored(c("total", items[-1])),
  confirmed = list(
    loadings = unname(standard$lambda[, ]), correlation = standard$psi[1, 2],
    fit = as.numeric(lavaan::fitMeasures(confirmed, c("chisq", "df", "cfi", "rmsea", "srmr")))
  )
))

# Sample sizes -------------------------------------------------------------------------------------

to_develop <- function(prevalence, parameters, ...) {
  known <- list(...)
  theirs <- c(cox_snell = "csrsquared", nagelkerke = "nagrsquared", auroc = "cstatistic")
  asked <- list(prevalence = prevalence, parameters = parameters)
  arguments <- c(type = "b", asked, setNames(known, theirs[names(known)]))
  capture.output(found <- do.call(pmsampsize::pmsampsize, arguments))
  list(
    asked = c(asked, known), needs = unname(found$results_table[, 1]), events = found$events,
    cox_snell = found$rsquared, largest_r2 = found$max_r2a
  )
}

# The three criteria of "Minimum sample size for external validation of a clinical prediction model
# with a binary outcome", each solved by trying every size.
to_validate <- function(prevalence, auroc, mean, sd) {
  size <- 1:100000
  enough <- function(width, wanted) size[which(width <= wanted)[1]]
  moment <- function(power) {
    integrate(function(x) x^power * dlogis(x) * dnorm(x, mean, sd), -Inf, Inf)$value
  }
  log_oe <- sqrt((1 - prevalence) / (prevalence * size))
  slope <- sqrt(moment(0) / (size * (moment(0) * moment(2) - moment(1)^2)))
  ranks <- 1 + (size / 2 - 1) * ((1 - auroc) / (2 - auroc) + auroc / (1 + auroc))
  area <- sqrt(auroc * (1 - auroc) * ranks / (size^2 * prevalence * (1 - prevalence)))
  list(
    asked = list(prevalence = prevalence, auroc = auroc, logit_normal = c(mean, sd)),
    needs = c(
      enough(exp(1.96 * log_oe) - exp(-1.96 * log_oe), 0.2),
      enough(2 * 1.96 * slope, 0.2), enough(2 * 1.96 * area, 0.1)
    )
  )
}

save_values("samplesize", list(
  development = list(
    to_develop(0.22, 18, cox_snell = 0.25), to_develop(0.04, 12, cox_snell = 0.08),
    to_develop(0.5, 4, cox_snell = 0.45), to_develop(0.35, 9, nagelkerke = 0.3),
    to_develop(0.15, 20, auroc = 0.82)
  ),
  validation = list(to_validate(0.3, 0.77, -1.05, 1.1), to_validate(0.05, 0.8, -3.5, 1.2))
))

# Time to an event ---------------------------------------------------------------------------------

# Times are rounded, so events, competing events and censorings tie, also at time 0.
set.seed(20241)
ends <- with(d, cbind(runif(n, 0, 12), rexp(n, 0.12 * exp(0.04 * (age - 55) + 0.08 * (bmi - 27))),
                      rexp(n, 0.05)))
f <- data.frame(years = round(apply(ends, 1, min), 1), status = apply(ends, 1, which.min) - 1)
write.csv(f, "followup.csv", row.names = FALSE)
f <- cbind(read.csv("followup.csv"), read.csv("patients.csv"))
cox_terms <- function(fit) list(coefficients = unname(coef(fit)), errors = unname(sqrt(diag(vcov(fit)))))
cox <- function(...) survival::coxph(Surv(years, status == 1) ~ age + bmi + smoker, f, ...)
c_index <- function(timewt) {
  found <- survival::concordance(Surv(years, status == 1) ~ stepped, f, reverse = TRUE, ymax = 5,
                                 timewt = timewt)
  c(found$concordance, sqrt(found$var))
}
incidence <- summary(survival::survfit(Surv(years, factor(status)) ~ 1, f), times = c(1, 3, 5))
save_values("survival", list(
  efron = cox_terms(cox()), breslow = cox_terms(cox(ties = "breslow")),
  weighted = cox_terms(survival::coxph(Surv(years, status == 1) ~ age + bmi + smoker, f,
                                       weights = weight, cluster = cluster)),
  proportional_hazards = unname(survival::cox.zph(cox(x = TRUE))$table[, "chisq"]),
  harrell = c_index("n"), uno = c_index("n/G2"),
  event_free = incidence$pstate[, 1], incidence = incidence$pstate[, 2],
  incidence_errors = incidence$std.err[, 2]
))

# Added value, and pooling over centres ------------------------------------------------------------

f <- cbind(read.csv("followup.csv"), read.csv("patients.csv"))
# Every seventh patient lacks the marker. Splines have Harrell's knots.
f <- f[seq_len(nrow(f)) %% 7 != 0, ]
spline <- function(x, count) {
  outer <- if (count == 3) 0.1 else 0.05
  knots <- quantile(x, seq(outer, 1 - outer, length.out = count))
  splines::ns(x, knots = knots[-c(1, count)], Boundary.knots = knots[c(1, count)])
}
added <- function(fit, knots) {
  f$others <- cbind(spline(f$age, knots), spline(f$height, knots))
  without <- fit(~ others + smoker, f)
  straight <- fit(~ others + smoker + bmi, f)
  curved <- fit(~ others + smoker + spline(bmi, 3), f)
  gain <- function(large, small) 2 * c(logLik(large) - logLik(small))
  list(
    knots = knots, chi_squared = gain(curved, without), straight = gain(straight, without),
    p = pchisq(gain(curved, without), 2, lower.tail = FALSE),
    ratio = unname(exp(c(coef(straight)["bmi"], confint.default(straight)["bmi", ])))
  )
}
logistic <- function(terms, rows) glm(update(terms, y ~ .), binomial, rows, control = precise)
hazards <- function(terms, rows) {
  survival::coxph(update(terms, survival::Surv(years, status > 0) ~ .), rows)
}
design <- svydesign(~cluster, weights = ~weight, data = f)
surveyed <- svyglm(y ~ smoker + bmi, design, family = quasibinomial)
save_values("added", list(
  logistic = added(logistic, 3), cox = added(hazards, 4),
  rao_scott = with(regTermTest(surveyed, ~bmi, method = "LRT"), chisq / lambda)
))

pooled <- function(values, errors) {
  slowly <- list(threshold = 1e-11, stepadj = 0.5, maxiter = 10000)
  fit <- function(test) metafor::rma(values, sei = errors, test = test, control = slowly)
  found <- fit("adhoc")
  # Higgins's interval. metafor's own has one more degree of freedom.
  reach <- qt(0.975, found$k - 2) * sqrt(found$tau2 + found$se^2)
  list(
    values = values, errors = errors, mean = c(found$b, found$ci.lb, found$ci.ub),
    hartung_knapp = with(fit("knha"), c(ci.lb, ci.ub)), prediction = c(found$b) + c(-reach, reach),
    tau = sqrt(found$tau2), i_squared = found$I2 / 100
  )
}
set.seed(20242)
save_values("meta_analysis", Map(function(count, tau) {
  errors <- round(runif(count, 0.05, 0.4), 3)
  pooled(round(rnorm(count, 1, sqrt(errors^2 + tau^2)), 3), errors)
}, c(3, 4, 5, 8, 8, 20, 40), c(0.5, 0, 0.2, 0, 0.3, 0.1, 0.25)))

# A regression fixed in advance ----------------------------------------------------------------------

f <- cbind(read.csv("followup.csv"), read.csv("patients.csv"))
fixed <- ~ splines::ns(age, knots = c(50, 60), Boundary.knots = c(35, 75)) + log(glucose) + ward * bmi
shown <- f[1:6, ]
with_errors <- function(fit, errors = vcov(fit)) {
  kept <- c("log(glucose)", "wardb", "wardc", "bmi", "wardb:bmi", "wardc:bmi")
  list(coefficients = unname(coef(fit)[kept]), errors = unname(sqrt(diag(errors))[kept]))
}
# The log of the cumulative hazard by 5 years, and its standard error.
at_five <- function(fit) {
  curve <- summary(survival::survfit(fit, shown), times = 5)
  c(with_errors(fit), list(sum = log(c(curve$cumhaz)), sum_errors = c(curve$std.chaz / curve$cumhaz)))
}
plain <- glm(update(fixed, y ~ .), binomial, f, control = precise)
predicted <- predict(plain, shown, se.fit = TRUE)
competing <- survival::finegray(survival::Surv(years, factor(status)) ~ ., f, etype = "1")
save_values("terms", list(
  logistic = c(
    with_errors(plain), list(sum = unname(predicted$fit), sum_errors = unname(predicted$se.fit))
  ),
  cox = at_five(survival::coxph(update(fixed, survival::Surv(years, status > 0) ~ .), f)),
  fine_gray = at_five(survival::coxph(
    update(fixed, survival::Surv(fgstart, fgstop, fgstatus) ~ .), competing, weights = fgwt
  ))[c("coefficients", "sum")],
  no_main_effect = unname(predict(glm(y ~ bmi + age:ward, binomial, f, control = precise), shown))
))
