llm: null
hotwords:
  Anaya:
    bonus: 5.0
    pronunciation:
    - AH N AY AH
