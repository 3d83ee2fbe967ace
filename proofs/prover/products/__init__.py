"""What it takes to run the code of matrix products on one term of a product of any length."""
