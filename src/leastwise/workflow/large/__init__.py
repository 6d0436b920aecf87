"""Tables of any size, in passes: a function of each batch of rows, and a merge of its results."""
