"""Units and number words: what lets two ways of writing an amount be compared."""

from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: float
    """In the dimension's smallest usual unit."""
    name: str


# Amounts convert within a family only: months are no fixed number of days, nor euros of dollars.
_FAMILIES: dict[str, dict[float, str]] = {
    "mass": {
        1e-3: "mcg µg μg microgram micrograms",
        1: "mg milligram milligrams мг",
        1e3: "g gram grams",
        1e6: "kg kilogram kilograms kilo kilos кг",
        1e9: "tonne tonnes",
        28_349.5: "oz ounce ounces",
        453_592: "lb lbs",
    },
    "volume": {1: "ml millilitre millilitres milliliter milliliters мл", 1e3: "l litre litres liter liters"},
    "length": {
        1: "mm millimetre millimetres millimeter millimeters мм",
        10: "cm centimetre centimetres centimeter centimeters см",
        1e3: "m metre metres meter meters",
        1e6: "km kilometre kilometres kilometer kilometers км",
        25.4: "inch inches",
        304.8: "ft foot feet",
        1_609_344: "mi mile miles",
    },
    "time": {
        1e-3: "ms millisecond milliseconds",
        1: "sec secs second seconds",
        60: "min mins minute minutes minuten minutos minuti минут",
        3600: "hr hrs hour hours stunden heures horas",
        86_400: "day days tage tagen jours días dias giorni дней",
        604_800: "week weeks wochen semaines semanas settimane",
        2_629_800: "month months monate monaten mois meses mesi месяцев",
        31_557_600: "year years jahre jahren ans años anos anni лет",
    },
    "data": {1e3: "kb kilobytes", 1e6: "mb megabytes",
             1e9: "gb gigabyte gigabytes", 1e12: "tb terabyte terabytes"},
    "bandwidth": {1e3: "kbps", 1e6: "mbps", 1e9: "gbps"},
    "power": {1: "w watt watts", 1e3: "kw kilowatts", 1e6: "mw megawatts", 1e9: "gw gigawatts"},
    "energy": {1: "wh", 1e3: "kwh", 1e6: "mwh", 1e9: "gwh"},
    "frequency": {1: "hz", 1e3: "khz", 1e6: "mhz", 1e9: "ghz"},
    "speed": {1: "km/h kph", 1.609344: "mph", 3.6: "m/s"},
    "share": {1: "% ％ percent prozent"},
}  # fmt: skip
_UNCONVERTIBLE = {
    "temperature": ["°c ℃ celsius", "°f ℉ fahrenheit"],
    "money": [
        "$ usd dollar dollars",
        "€ eur euro euros евро",
        "£ gbp",
        "¥ jpy yen 円 元",
        "₹ inr rupees",
        "chf",
    ],
}
UNITS = {
    word: Unit(dimension, size, words.split()[0])
    for dimension, sizes in _FAMILIES.items()
    for size, words in sizes.items()
    for word in words.split()
} | {
    word: Unit(dimension, 0, words.split()[0])
    for dimension, kinds in _UNCONVERTIBLE.items()
    for words in kinds
    for word in words.split()
}

SCALES = {
    word: scale
    for scale, words in {
        1e2: "hundred",
        1e3: "thousand k тыс тысяч 千 천 हज़ार हजार ألف",
        1e4: "万 萬 만",
        1e5: "lakh लाख",
        1e6: "million millions mn mio millionen millones milhões milioni miljoen млн milyon مليون",
        1e7: "crore करोड़",
        1e8: "億 亿 억",
        1e9: "billion bn mrd milliarden milliard milliards miliardi bilhões млрд milyar مليار",
        1e12: "trillion",
    }.items()
    for word in words.split()
}

# "One" is left out where it is also an article or a pronoun.
_COUNTING = {
    "en": "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
    "de": "null - zwei drei vier fünf sechs sieben acht neun zehn elf zwölf - vierzehn",
    "fr": "zéro - deux trois quatre cinq six sept huit - dix onze douze - quatorze quinze",
    "es": "cero - dos tres cuatro cinco seis siete ocho nueve diez once doce - catorce quince",
    "pt": "zero - dois três quatro cinco seis sete oito nove dez onze doze - catorze quinze",
    "it": "zero - due tre quattro cinque - sette otto nove dieci undici dodici",
    "nl": "nul - twee drie vier vijf zes zeven acht negen tien elf twaalf",
    "ru": "ноль - два три четыре пять шесть семь восемь девять десять",
}
TENS = {
    word: 10 * tens
    for tens, word in enumerate(
        ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], start=2
    )
}
NUMBER_WORDS = {
    lang: {word: value for value, word in enumerate(words.split()) if word != "-"}
    for lang, words in _COUNTING.items()
}
NUMBER_WORDS["en"] |= TENS

MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip

DECIMAL_COMMA = frozenset(
    [
        "ca",
        "cs",
        "da",
        "de",
        "el",
        "es",
        "eu",
        "fi",
        "fr",
        "hu",
        "id",
        "it",
        "lt",
        "nl",
        "no",
        "pl",
        "pt",
        "ro",
        "ru",
        "sr",
        "sv",
        "tr",
        "uk",
        "vi",
    ]
)
"""Languages in which 1.250 is a thousand and more."""
