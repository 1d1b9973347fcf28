# The bundled English model: phonebeam train-lm --config assets/english.yaml --data DATA --output assets/english
order: 4
max_ngrams: 5600000
# build_word_list.py writes these three files, and those in synthetic/.
lexicon: lexicon.txt
word_list: more_words.txt
capitals: capitals.txt
new_word_count: 0  # add no others
distinct: true
mixing: contextual
held_out: everyday_dev.txt.gz
# build_texts.py writes the files in more_text/. This one has the sentences of every dev and test set.
leave_out: more_text/evaluation.txt

# The old novels would make these likely guesses. They stay in the lexicon, as its rarest words.
exclude: \b(nigg(er|a|ah)|dark(y|ey|ie)|coon|chinam[ae]n|dago|kike|wop|squaw|faggot|negress)(e?s|'s)?\b
# Tatoeba uses these two names for nearly everyone.
thin: {pattern: '(^| )(tom|mary)(''s)?( |$)', files: tatoeba*, keep_one_in: 20}

corpora:
  - weight: 0.03
    files: synthetic/sentences.txt
  - weight: 0.01
    files: synthetic/patterns.txt
  - weight: 0.015
    files: synthetic/answers.txt
  - weight: 0.12
    files: text/aac_train.txt.gz
  - weight: 0.19
    files: [text/tatoeba.txt.gz, text/tatoeba_manythings.txt.gz, text/common_voice.txt.gz]
  - weight: 0.11
    files:
      - more_text/chit_chat.txt
      - more_text/topical_chat.txt
      - more_text/persuasion.txt
      - more_text/counsel_chat.txt
      - more_text/go_emotions.txt
      - text/synthetic_persona_chat.txt.gz
      - text/casino.txt.gz
  - weight: 0.025
    files:
      - text/mts_dialog.txt.gz
      - text/primock57.txt.gz
      - text/ami.txt.gz
      - text/icsi.txt.gz
      - text/taskmaster.txt.gz
      - text/star.txt.gz
      - text/multidogo.txt.gz
      - text/clinc150.txt.gz
      - text/slurp.txt.gz
  - weight: 0.025
    files: [more_text/press_briefings.txt, more_text/speeches.txt]
  - weight: 0.04
    files: [more_text/wikinews.txt, more_text/oanc.txt, more_text/textbooks.txt]
  - weight: 0.15
    files: [text/fiction_litbank.txt.gz, text/fiction_standardebooks.txt.gz]
  - weight: 0.285
    files: more_text/sphinx.arpa
