Noh: {"bonus": 3.0, "pronunciation": ["N OW"]}
