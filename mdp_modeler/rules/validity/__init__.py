"""Is it a valid model?"""
