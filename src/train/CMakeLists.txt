abele_layer(train ABOVE data models popart PRIVATE PkgConfig::readers)
