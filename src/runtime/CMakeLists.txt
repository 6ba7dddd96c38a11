abele_layer(runtime ABOVE compiler PRIVATE ${CMAKE_DL_LIBS})
