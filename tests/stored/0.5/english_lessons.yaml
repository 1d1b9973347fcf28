"where is the flour": 1.5
"Where is the flour?": {"bonus": 0.0, "heard": ["W EH R IH Z DH AH F L AW ER"]}
Caoimhe: {"bonus": 3.6, "pronunciation": ["K W IY V AH", "K EY OW AH M HH", "K AA UW IH M HH", "K EY OW IH M HH"]}
ask Caoimhe: 1.0
