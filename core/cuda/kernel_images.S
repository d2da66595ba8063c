// Embeds the checking kernels. The build passes the two paths.
        .section .rodata
        .balign 64
        .globl gemmrepro_kernels_fatbin, gemmrepro_kernels_ptx
        .hidden gemmrepro_kernels_fatbin, gemmrepro_kernels_ptx
gemmrepro_kernels_fatbin:
        .incbin KERNELS_FATBIN
gemmrepro_kernels_ptx:
        .incbin KERNELS_PTX
        .byte 0
        .section .note.GNU-stack, "", @progbits
