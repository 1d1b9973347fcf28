lm1.arpa: 0.4
lm2.arpa: 0.6
