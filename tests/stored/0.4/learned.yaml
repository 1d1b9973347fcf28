Noh: {"bonus": 2.0, "pronunciation": ["N OW"]}
