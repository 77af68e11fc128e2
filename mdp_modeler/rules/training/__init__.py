"""Will training go well?"""
