abele_layer(ranks ABOVE core PRIVATE ${CMAKE_DL_LIBS})
