"""What the scripts stand on: the record that they write, trees on plain arrays, and running and repeating them."""
