oxycodone: {"bonus": 4.5, "pronunciation": ["M AO R F IY N", "AA K S IY K OW D AH N", "AA K S IY K OW D OW N IY", "AA K S IY K OW D OW N"]}
want oxycodone: 1.0
flour: 1.9
the flour: 1.0
Kee: 3.1
call Kee: 2.9
Caoimhe: {"bonus": 4.5, "pronunciation": ["K W IY V AH", "K EY OW AH M HH", "K AA UW IH M HH", "K EY OW IH M HH"]}
"ask Caoimhe now": 1.0
"i can't go": 4.0
