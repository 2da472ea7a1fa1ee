"""Integer expressions and facts about sizes. Internal: users see ints and SymPy."""
