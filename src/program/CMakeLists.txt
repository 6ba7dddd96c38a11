abele_layer(program ABOVE core)
