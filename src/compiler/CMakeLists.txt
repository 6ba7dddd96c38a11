abele_layer(compiler ABOVE program)
