// Ibex with its default parameters. DATA is the folder of the package pythondata-cpu-ibex.
--top-module ibex_top
+libext+.sv
$DATA/dv/uvm/core_ibex/common/prim/prim_pkg.sv
$DATA/vendor/lowrisc_ip/ip/prim/rtl/prim_util_pkg.sv
$DATA/vendor/lowrisc_ip/ip/prim/rtl/prim_secded_pkg.sv
$DATA/vendor/lowrisc_ip/ip/prim/rtl/prim_mubi_pkg.sv
$DATA/vendor/lowrisc_ip/ip/prim/rtl/prim_ram_1p_pkg.sv
$DATA/vendor/lowrisc_ip/ip/prim/rtl/prim_cipher_pkg.sv
$DATA/vendor/lowrisc_ip/ip/prim/rtl/prim_count_pkg.sv
$DATA/rtl/ibex_pkg.sv
-y $DATA/rtl
-y $DATA/dv/uvm/core_ibex/common/prim
-y $DATA/vendor/lowrisc_ip/ip/prim/rtl
-y $DATA/vendor/lowrisc_ip/ip/prim_generic/rtl
+incdir+$DATA/vendor/lowrisc_ip/ip/prim/rtl
+incdir+$DATA/vendor/lowrisc_ip/dv/sv/dv_utils
