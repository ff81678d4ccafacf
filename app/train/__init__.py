"""Train: is it working, and when will it end?"""
