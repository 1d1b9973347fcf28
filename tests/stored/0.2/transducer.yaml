transducer:
  model: transducer.safetensors
  lm: lstm.safetensors
  lodr_lm: ngram.safetensors
  lm_type: lodr
  lm_alpha: 0.3
  lm_beta: 0.15
  beam_size: 4
  n_best: 3
