model: model
confusions: confusions.json
lm_weight: 2.0
unk_score: -.inf
n_best: 3
