"""Review: which labels are wrong?"""
