"""The modelling checklist"""
