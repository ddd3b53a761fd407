# Usage: Rscript peers.R LIBRARY FILE ROWS CLASSES TREES M THREADS REPEATS [TEXT COLUMN...]
# FILE holds doubles by column: the features, the rows' groups (0 if none) and the target.
# Prints the least seconds and the OOB error.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
numbers <- setNames(as.list(as.integer(arguments[3:8])), c("rows", "classes", "trees", "m", "threads", "repeats"))
suppressMessages(library(peer, character.only = TRUE))

cells <- matrix(readBin(arguments[2], "double", file.size(arguments[2]) / 8), nrow = numbers$rows)
x <- cells[, seq_len(ncol(cells) - 2)]
colnames(x) <- paste0("x", seq_len(ncol(x)))
text <- as.integer(arguments[-(1:8)])
if (length(text) > 0) {
  x <- as.data.frame(x)
  x[text] <- lapply(x[text], factor)
}
groups <- cells[, ncol(cells) - 1]
y <- if (numbers$classes > 0) factor(cells[, ncol(cells)]) else cells[, ncol(cells)]

group_bag <- function(tree) tabulate(sample.int(max(groups), replace = TRUE), max(groups))[groups]
inbag <- if (max(groups) > 0) lapply(seq_len(numbers$trees), group_bag)

fit <- function() {
  if (peer == "ranger") {
    ranger(x = x, y = y, num.trees = numbers$trees, mtry = numbers$m, min.node.size = 1, importance = "permutation",
           respect.unordered.factors = if (length(text) > 0) "order" else "ignore", inbag = inbag,
           num.threads = numbers$threads, verbose = FALSE)$prediction.error
  } else {
    model <- randomForest(x, y, ntree = numbers$trees, mtry = numbers$m, nodesize = 1, importance = TRUE)
    if (numbers$classes > 0) model$err.rate[numbers$trees, 1] else model$mse[numbers$trees]
  }
}

times <- c()
while (length(times) < numbers$repeats && sum(times) < 3) times <- c(times, system.time(error <- fit())[["elapsed"]])
cat(min(times), error, "\n")
