"""From files to tokens: lexing, macros, conditionals and includes."""
