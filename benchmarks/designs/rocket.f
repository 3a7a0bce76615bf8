// Rocket's tile. DATA is the folder of the package pythondata-cpu-rocket.
+libext+.v
$DATA/generated-src/freechips.rocketchip.system.LitexConfig.v
$DATA/generated-src/freechips.rocketchip.system.LitexConfig.behav_srams.v
-y $DATA/vsrc
