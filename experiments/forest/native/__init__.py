"""An exact CART grower in Numba.

The table is ranked once (`ranking`). For each candidate feature, a node's rows are put in order without sorting
(`ordering`), their weights and targets are summed (`packing`), and every cut along that order is scored (`scoring`).
`splitting` picks the best over the candidates, `building` repeats that down the tree, and `grower` allocates the
`workspace` and deals out the trees.
"""
