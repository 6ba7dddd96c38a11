abele_layer(train ABOVE data PRIVATE PkgConfig::readers)
