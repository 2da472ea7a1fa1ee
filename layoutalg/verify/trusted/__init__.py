"""What a proof rests on: claims, rules, the step checker, kernel theorems and replay. It never searches."""
