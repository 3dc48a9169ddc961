"""Words that tell an instruction, a question or a user's own story from a statement of fact.

Model-written. Each list holds English, then German, French, Spanish, Italian, Portuguese, Dutch,
Polish, Russian, Turkish, Indonesian and Vietnamese, then Arabic, Hindi, Bangla and Amharic.
Scripts without spaces, and Korean, are matched by pattern. A word that is a common one of another
kind in a second language ("die", "o", "use" as a noun) is left out where that costs little.
"""

import regex

from haludet.records.text import fold


def _words(text: str) -> frozenset[str]:
    return frozenset(fold(text).split())


COMMANDS = _words("""
    acknowledge act adapt add address admit aim always analyse analyze answer apologize apologise
    ask assist assume avoid base be begin break call check cite clarify classify compare compute
    consider convert correct create decline define describe direct do don draft draw encourage end
    ensure escalate explain extract feel find finish fix focus follow format generate give greet
    guide help highlight identify ignore imagine include inform introduce keep let limit list
    maintain make match mention name never note offer only output please point praise prefer
    present pretend prioritize prioritise proofread provide put quote read recommend redirect
    refer refrain refuse rely remain remember remind repeat rephrase reply respond return review
    rewrite say share show speak start state stay stick suggest summarise summarize take talk teach
    tell thank think translate treat try use verify write
    antworte beantworte benutze beschreibe bitte bleib bleibe erfinde erkläre erwähne fasse frage
    gib halte hilf nenne nutze sag sage schreib schreibe sei sprich vermeide verwende übersetze
    zitiere achte
    réponds donne sois explique utilise évite écris reste nomme indique résume traduis aide parle
    dis décris ne n veuillez
    responde responda contesta da di sé explica explique usa utiliza evita escribe nombra indica
    resume traduce ayuda habla mantén menciona cita nunca siempre dime
    rispondi dai sii spiega scrivi nomina riassumi traduci aiuta parla mantieni fornisci elenca non
    dê diga seja evite escreva cite nomeie indique resuma traduza ajude fale mantenha forneça não
    antwoord beantwoord geef wees leg gebruik vermijd schrijf noem vat vertaal blijf houd verzin
    odpowiadaj odpowiedz podaj podawaj bądź wyjaśnij wyjaśniaj używaj unikaj pisz napisz wymień
    streść przetłumacz pomagaj mów nie
    отвечай ответь называй назови будь объясни объясняй используй избегай пиши напиши давай дай
    переведи помогай говори перескажи не никогда всегда
    lütfen jawab jawablah sebutkan berikan gunakan jelaskan jangan tolong hindari ringkas
    hãy đừng luôn vui
    أجب اذكر كن اشرح استخدم تجنب اكتب قدم لخص ترجم ساعد تحدث لا كريما
    कृपया हमेशा দয়া እባክህ እባክዎ
""")
"""A sentence that starts with one of these is an instruction."""

CONDITIONS = _words("if when whenever unless given based according using wenn falls si se")
"""After these, what follows the comma decides: "If unsure, say so"."""

OBJECTS = _words("the a an each every any all your them their it")
OPENERS = _words("""
    in on at for from with without by to of after before during since until under over inside near
    across through within and but or so then today now however also here there as while although
    because once all both half not nearly almost yes no currently
""")
"""In English, any other first word before one of `OBJECTS` is a command: "Celebrate each step"."""

COMMAND_PATTERN = regex.compile(
    r"^\W*(?:\p{L}+ez\b(?<!\b(?:[Cc]hez|[Aa]ssez|\p{L}+[mnphrlu]ez(?= \p{Ll}{1,3}s\b)))"
    r"|\p{L}+en Sie\b|\p{Cyrillic}+(?:йте|ите|ьте)\b)"
    r"|\b(?:ver|söyle|yaz|ol|kullan|açıkla|yanıtla|cevapla|belirt|özetle|et)(?:y?[ıiuü]n|m[ae])?\W*$"
    r"|(?:ें|िए|इए|करो|ओ|दो|ुन|ুন|দিন|দাও|করো)\W*$"
    r"|ください|教えて|下さい|なさい|ましょう|こと。|あなた|回答|答え|アシスタント|簡潔|丁寧"
    r"|[请請你您]|助手|简洁|简要|简短|不要|总结|礼貌"
    r"|(?:세요|십시오|하라|해라|줘)\W*$|당신|너는|답변|간결"
    r"|คุณ|กรุณา|โปรด|ตอบ"
)

YOU = _words("""
    you your yours yourself du dein deine deinen dich dir tu toi vous votre vos eres tus usted sei
    tuo tua você és jij je jouw bent jesteś twoim ты вы твоя твой ваша sen sensin kamu anda bạn
    أنت आप तुम আপনি তুমি አንተ እርስዎ
""")
ABOUT_THE_CHAT = _words("""
    answer answers reply replies responses assistant chatbot bot ai user tone style persona role
    context conversation instructions question questions prompt language markdown emoji emojis jargon
    briefly brief concise concisely polite politely friendly helpful honest accuracy clarity
    important essential fun goal cutoff hello hi thanks welcome should sentences words
    antwort antworten assistent nutzer kurz knapp höflich freundlich hilfreich wichtig hallo danke
    réponse réponses utilisateur brièvement poli aimable bonjour merci
    respuesta respuestas asistente usuario brevemente breve amable importante hola gracias
    risposta risposte assistente utente gentile ciao grazie resposta respostas usuário olá obrigado
    antwoorden gebruiker kort vriendelijk odpowiedzi odpowiedź asystent krótko zwięźle
    ответ ответы ассистент помощник кратко вежливо cevap yanıt kısaca kısa asistan
    jawaban asisten singkat إجابة الإجابة بإيجاز مساعد باختصار उत्तर जवाब सहायक संक्षेप উত্তর መልስ
""")
"""A sentence with one of these anywhere is an instruction, unless it holds a `VALUE`."""

ME = _words("""
    my me mine ich mein meine meinen meinem mir mich j mon ma mes moi yo mi mis mio mia io ho eu meu
    minha ik mijn mój moja moje mam я мой моя моё меня мне benim saya aku tôi أنا मैं मैंने मेरा मेरी
    मेरे मुझे আমি আমার እኔ
""")
ME_PATTERN = regex.compile(
    r"\bI(?:['’]| (?!\p{Ll}+[io]\b))|^i\b|\b[Jj]e\b|私|僕|我(?!们|們)|저는|제가|나는|ฉัน|ผม"
)

QUESTION_OPENERS = _words("what who whom which where why how is are was does did can could would")
QUESTION_PATTERN = regex.compile(
    r"[?？؟፧]\W*$|(?:[吗嗎呢]|ですか|ますか|까요|나요|습니까|ไหม|อะไร|เท่าไร|เท่าไหร่)\W*$"
    r"|^\(?[A-Ea-e]\) "  # An option of a multiple-choice question.
)

VALUE = regex.compile(
    r"\p{Sc} ?\d|\d ?\p{Sc}|\b\d{1,2}:\d\d\b|\d ?[円元원時点点天]|\d ?日(?:以内|間)"
    r"|\d[ -]?(?:am|pm|a\.m|p\.m|uhr|eur\w*|usd|gbp|dollars?|pounds?|zł|руб\w*|mg|kg|km"
    r"|(?:business |working )?days?|hours?|weeks?|months?|tagen?|stunden|jours|heures|días|dias"
    r"|horas|giorni|dagen|dni|дней|gün)\b",
    regex.I,
)
"""A price, time, duration or measure: a fact even inside an instruction."""

TODAY = regex.compile(
    r"\b(?:current (?:date|time|year)|today(?:['’]s date| is)|date du jour|heute ist|hoy es)|^date:"
    r"|今天是|今日は|сегодня \d",
    regex.I,
)
"""Today's date, which alone doesn't make a system message evidence."""

SOURCE_NAMES = (
    r"contexts?|documents?|docs?|sources?|passages?|articles?|texts?|excerpts?|e-?mails?|reports?"
    r"|transcripts?|notes|polic(?:y|ies)|facts|information|data|knowledge(?:[ _]base)?|evidence"
    r"|(?:search[ _])?results|reviews?|website|page|faq|kontext|dokumente?|quellen?|artikel|fakten"
    r"|contexte|texte|contexto|documentos?|texto|fuentes?|contesto|testo|tekst|kontekst|контекст"
    r"|текст|документы?|metin|bağlam|النص|السياق|संदर्भ|पाठ"
)
UNSPACED_SOURCE_NAMES = r"资料|資料|文档|文章|文書|上下文|本文|문서|자료|본문"
QUESTION_NAMES = (
    r"(?:user )?(?:question|query)|frage|pregunta|domanda|pergunta|vraag|pytanie|вопрос|soru"
    r"|السؤال|प्रश्न|问题|質問|질문"
)

COMMON = _words("""
    that this what which with from have does will were they them their there about when where been
    much many more most some very than then also each into only other best
""")
"""Stop words that are too long to be dropped by their length."""
