"""What a column's name says, in the main European languages. Words are listed in lower case, without accents."""

import re
import unicodedata

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WHOSE = re.compile(r"^(?:co)?(?:applicant|borrower|customer|client|derived)(?=\w\w)")
_PLAIN_LETTERS = str.maketrans({"ß": "ss", "ł": "l", "Ł": "L", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE"})

AGE = (
    r"ages?|age(group|grp|band|range|cat|category|bucket|years|yrs)|(lebens|kunden|eintritts)?alter"
    r"|alters(gruppe|klasse|band)|edad(es)?|eta|idade|leeftijds?(groep|klasse)?|wiek|alder|ika|vek"
)
BIRTH = (
    r"birth(date|day|year)?|(date|year)ofbirth|born|dob|yob|geb(urts?)?(datum|jahr|tag|dat)|geboren|jahrgang"
    r"|(fecha)?nacimiento|nac|naissance|nascita|nascimento|geboorte(datum|jaar)|urodzenia"
)
_PLACE = (
    r"addr|address|borough|cbsa|city|country|county|district|fips|lat|latitude|lng|locality|location|lon|longitude|msa"
    r"|municipality|neighbou?rhood|postal|post ?code|postalcode|province|region|state|suburb|town|tract|zip|zipcode"
    r"|plz|postleitzahl|(wohn)?ort|stadt|bundesland|landkreis|gemeinde|bezirk"
    r"|ciudad|provincia|municipio|comunidad|barrio|localidad|pais|distrito|cidade|concelho|cep"
    r"|ville|commune|departement|pays|citta|comune|regione|gemeente|woonplaats|provincie|miasto|wojewodztwo"
)
_CODE = (
    r"code|cd|cod|type|typ|kind|category|cat|purpose|status|reason|method|channel|source|branch|product|program(me)?"
    r"|naics|sic|nace|cnae|mcc|isco|industry|sector|occupation|profession|franchise|segment|id|use of"
    r"|\w{3,}(code|type)|\w*(schluessel|schlussel|zweck)|art|branche|beruf|filiale|produkt"
    r"|codigo|tipo|finalidad|motivo|sucursal|producto|actividad|motif|secteur|codice|settore|soort|kod"
)
_AMOUNT = (
    r"amount|amt|amnt|balance|bal|count|cnt|n|num|number of|total|sum|avg|mean|median|max|min|rate|ratio|pct|percent"
    r"|percentage|share|score|rating|income|price|value|cost|fee|limit|days|months|years|population|density|units"
    r"|anzahl|betrag|summe|anteil|importe|monto|tasa|montant|taux|importo"
)

_RECORD = (
    r"loan|ln|customer|cust|client|member|account|acct|acc|application|app|appl|applicant|borrower|user|row|unique"
    r"|contract|agreement|case|record|rec|listing|policy|serial|seq|sequence|person|ref"
    r"|kunden?|kd|konto|kto|vertrags?|antrags?|kredit|darlehens?|lfd|cliente|cuenta|contrato|prestamo|solicitud"
    r"|operacion|expediente|compte|contrat|dossier|pret|pratica|contratto|klant"
)
_NUMBER = r"id|nr|no|num|nbr|nro|number|nummer|numero|key|ref"
_IDENTIFIER = (
    rf"(({_NUMBER}|uuid|guid|uid|reference|row|unnamed|\w+nummer|\w+nr)$|^id|^sk id|^index( level)?$|^(obs|seq|pk)$"
    r"|identifier|identificador|identifiant|chk ?dgt|ssn|iban|dni|nif|cpf|pesel)"
)

_SHARE = r"p|pc|pct|perc|percent(age)?|prob|prop(ortion)?|share|frac(tion)?|ratio|pop(ulation)?|tract|zip|majority"
_PEOPLE = (
    r"(non ?)?(black|white)(?! (collar|list|goods|label|mark))|asian|african|hisp(anic)?|latin[oax]|native american"
    r"|aian|foreign(ers)?(?! (currency|exchange|sales|trade|transactions?))|(im)?migrants?|(in)?migrantes|extranjeros"
)
NEIGHBOURHOOD_MAKEUP = "a neighbourhood's makeup"
_PROTECTED = {
    NEIGHBOURHOOD_MAKEUP: (
        rf"({_SHARE}) (\w+ )?({_PEOPLE}|minority)|({_PEOPLE}|minority) (\w+ )?({_SHARE})"
        r"|(race)?(p|pct|perc|percent)(black|white|asian|hisp(anic)?|minority)|(ausla?e?nder|migranten)(anteil|quote)"
    ),
    "sex": (
        r"sex|gender|gndr|female|male|wom[ae]n|salutation|\w*geschlecht|anrede|weiblich|mae?nnlich|sexo|genero|mujer"
        r"|hombre|sexe|^genre|civilite|sesso|genere|geslacht|plec|^kj?oe?nn?$|sukupuoli|pohlavi"
    ),
    "race": (
        r"races?|racial|skin colou?r|minority(?! (interests?|stake|shareholders?))|african american|caucasian"
        r"|^(is )?(non ?)?(black|white|asian)( flag)?$|rasse|hautfarbe|raza|raca|razza"
    ),
    "ethnicity": (
        r"ethnic(ity|ities)?|hispanic|latin[oax]|ethnie|ethnique|ethnisch\w*|ethnizitae?t|etnia|etnic[oa]|etnicidade?"
        r"|etniciteit"
    ),
    "religion": r"religi(on\w*|ous|ao|e|a)|konfession|kirchensteuer\w*|geloof|wyznanie",
    "marital status": (
        r"marital(status)?|marriage|married|divorced|widowed|civil status|family status|familienstand|famges|zivilstand"
        r"|verheiratet|(estado|est|edo|etat) ?civil|casad[oa]|situation (familiale|de famille)|matrimoniale?"
        r"|stato ?civile|burgerlijke ?staat|stan ?cywilny|[cs]ivilstand"
    ),
    "national origin": (
        r"nationality|(?<!senior )citizen(ship)?|nationalorigin|(national|country( of)?) origin"
        r"|(native|origin|birth) ?country|(country|place) of birth|birth ?place|foreign (worker|born|national)"
        r"|immigra(nt|tion)|native language|mother tongue"
        r"|nationalit(ae?t|e|eit|et)|staats(angehoe?rigkeit|bue?rgerschaft)|herkunftsland|geburts(land|ort)"
        r"|ausla?e?nder|gastarb(eiter)?|migrationshintergrund|muttersprache|nacionalidade?|ciudadania|extranjero"
        r"|(pais|lugar|pays|lieu|paese|luogo) (d[ei]? )?(origen|origem|origine|nacimiento|nascimento|naissance|nascita)"
        r"|nazionalita|cittadinanza|geboorteland|obywatelstwo|narodowosc"
    ),
    "disability": (
        r"disabilit(y|ies|a)|handicap(ped|e)?|^(is )?disabled|(schwer)?behinder(t|ung)|discapacidad|minusvalia"
        r"|deficiencia|niepelnosprawnosc"
    ),
}


def without_accents(text: str) -> str:
    """Text in plain letters: `Género` gives `Genero`."""
    letters = unicodedata.normalize("NFKD", text.translate(_PLAIN_LETTERS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case and without accents.

    They may be joined in any way: `applicant_race-1`, `applicantRace` and `APPLICANTRACE` all say race.
    """
    return [_WHOSE.sub("", word.lower()) for word in _WORD.findall(without_accents(name))]


def says(name: str, pattern: str) -> bool:
    """Whether some whole words of a name match a regular expression, in which a space stands between words."""
    return re.search(rf"\b(?:{pattern})\b", " ".join(words_of(name))) is not None


def names_place(name: str) -> bool:
    """Whether a column's name says that it holds a place, or a figure about one, as `tract_population` does."""
    return says(name, _PLACE) and not says(name, r"(years|months|time) (at|in)|(loan|account|civil|marital) state")


def names_code(name: str) -> bool:
    """Whether a column's name says that its numbers stand for kinds and are not amounts, as `NAICS` does."""
    return says(name, _CODE) and not says(name, f"{_AMOUNT}|{AGE}")


def names_record_number(name: str) -> bool:
    """Whether a column's name says whose number it holds, as `LoanNr_ChkDgt`, `acct_no` and `num_cliente` do."""
    said = rf"({_RECORD}) ?({_NUMBER})(?! of)|({_NUMBER}|cod|codigo) ?(de )?({_RECORD})$"
    return says(name, said) or says(name.lower(), said)


def names_identifier(name: str) -> bool:
    """Whether a column's name suggests that it identifies rows, as `loan_id` does and `price_index` does not."""
    return names_record_number(name) or says(name, _IDENTIFIER) or name.endswith("#")


def names_age_or_place(name: str) -> bool:
    """Whether a column's name says that it holds an age, a date of birth or a place."""
    return says(name, f"{AGE}|{BIRTH}|{_PLACE}")


def protected_attribute_in(name: str) -> str | None:
    """The attribute that a name says, such as "sex". Only whole words count, so `trace_id` says none."""
    return next((kind for kind, said in _PROTECTED.items() if says(name, said)), None)
