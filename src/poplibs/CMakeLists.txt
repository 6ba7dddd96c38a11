abele_layer(poplibs ABOVE poplar)
