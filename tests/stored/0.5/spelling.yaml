spell_aloud: true
keep_estimates: true
lm_weight: 5.0
