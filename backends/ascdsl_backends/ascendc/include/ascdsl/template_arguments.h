// The declaration of a template kernel's tiling key. The simulator reads it as text.
#ifndef ASCDSL_TEMPLATE_ARGUMENTS_H
#define ASCDSL_TEMPLATE_ARGUMENTS_H

#define ASCENDC_TPL_ARGS_DECL(...) ASCDSL_NOTE(template_arguments, __VA_ARGS__);
#define ASCENDC_TPL_SEL(...) ASCDSL_NOTE(template_selections, __VA_ARGS__);

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))

#endif
