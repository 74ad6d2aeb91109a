# Quick on a CPU. Whisper at these sizes is good at English and poor at Indic languages.
by_language:
  en: openai/whisper-tiny
  hi: openai/whisper-small
  mr: openai/whisper-small
  pa: openai/whisper-small
otherwise: openai/whisper-small
