"""Label: what is in my data?"""
