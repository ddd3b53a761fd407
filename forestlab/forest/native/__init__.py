"""An exact CART grower in Numba.

The columns are ranked once (`forest.ranking`). For each candidate feature, a node's rows are put in order without
sorting and their weights and targets are summed (`ordering`), once those far from any good cut are merged
(`narrowing`). `splitting` scores every cut along that order and picks the best over the candidates, and `grower`
repeats that down each tree, on a copy of a subtree's rows where the table is tall (`nearby`). `levels` gives each tree
its own order for the levels of a column that has none.
"""
