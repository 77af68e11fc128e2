"""Does the reward buy the outcome?"""
