"""Compare: which detectors, and what do they get wrong?"""
