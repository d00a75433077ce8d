"""Special functions, quadrature, quantiles and statistics."""
