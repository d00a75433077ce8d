"""Speed and accuracy targets. Run each from the top of the checkout: python -m benchmarks.NAME"""
