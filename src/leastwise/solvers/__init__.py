"""One algorithm per file: arrays in, a frozen result out."""
