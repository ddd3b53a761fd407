"""From a table of cells to a data set that trees can be grown on."""
