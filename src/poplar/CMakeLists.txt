abele_layer(poplar ABOVE cpu)
