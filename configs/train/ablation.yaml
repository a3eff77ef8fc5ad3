# The short budget that every row of the table in docs/figures.md gets. benchmarks/ablation.py runs them.
split: trainval
size: 224
epochs: 1
learning_rate: 0.002
freeze: 16
mosaic: 0
zoom: 1.2
shift: 0.1
