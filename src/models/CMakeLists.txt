abele_layer(models ABOVE graph)
