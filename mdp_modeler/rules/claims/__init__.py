"""Are its claims true?"""
