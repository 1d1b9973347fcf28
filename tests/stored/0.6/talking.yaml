preset: brain-to-text
numbers_as_words: true
spoken_punctuation: true
context: Are you in pain?
rolling_context: true
