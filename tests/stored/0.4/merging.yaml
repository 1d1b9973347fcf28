merge_weights:
- 0.7
- 0.4
n_best: 3
