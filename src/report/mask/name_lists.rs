//! The words by which `names` knows a personal or secret column.
//!
//! Each list has English first, then Spanish and Portuguese, French and Italian, German, Dutch and Swedish, Polish,
//! Turkish and Indonesian, and Russian. Words are in lower case and without accents. A word that is also an everyday
//! one in another of these languages, as `genre` and `portable` are, is left out.

/// Sensitive wherever they stand in a name.
pub const ALWAYS: &str = "\
    aadhaar access_key account_no account_num account_number acct_no acct_num acct_number api_key bday birth \
    birth_date birthday card_no card_num card_number card_pin cc_num cc_number cvc cvv date_of_birth dob \
    drivers_license encryption_key family_name first_name first_nm fname forename full_name given_name last_name \
    last_nm licence_number license_number lname maiden_name middle_name mrn name_on_card national_id \
    national_insurance nhs_number nick_name passport private_key routing_number secret_key security_answer \
    signing_key social_security sort_code ssn surname tax_id tax_number \
    apellido cpf curp dni nacimiento nascimento nif nombre_completo nome_completo numero_cartao numero_conta \
    numero_cuenta numero_de_cuenta numero_de_tarjeta numero_tarjeta pasaporte passaporte primeiro_nome primer_nombre \
    seguridad_social sobrenome \
    codice_fiscale cognome naissance nascita nom_complet nom_de_famille nom_famille numero_carta numero_carte \
    numero_compte numero_de_carte numero_de_compte passaporto passeport prenom securite_sociale \
    achternaam ausweis_nummer bsn efternamn familien_name fornamn geboorte_datum geburts_datum geburts_name \
    geburts_ort geburts_tag karten_nummer konto_nr konto_nummer nachname paspoort person_nummer reisepass \
    rekening_nummer sozialversicherungs_nummer steuer_id steuer_nummer voornaam vorname \
    dogum imie kimlik lahir nama_belakang nama_depan nama_lengkap nazwisko nomor_rekening npwp paszport pesel soyad \
    soyadi tckn urodzenia \
    familiya otchestvo инн отчество паспорт паспорта рождения снилс фамилия фио номер_карты номер_счета";

/// Sensitive unless the name is only about them, as `email_count` and `has_phone` are.
pub const TOPICS: &str = "\
    addr address auth_code bank_account cell_phone cookie credential credit_card db_pass diagnosis email \
    email_address encrypted_pass ethnicity fax gender hashed_pass iban ip ip_address jwt latitude longitude mail \
    mobile msisdn otp pass_hash passcode passphrase passwd password phone phone_number pii pin_code pin_hash \
    post_code postal_code pswd pw pwd recovery_code religion salary secret sex street tel telephone token totp \
    user_name user_pass whatsapp zip zip_code \
    calle celular cep codigo_postal contrasena correo direccion domicilio endereco logradouro movil salario senha \
    sexo sueldo telefone telefono \
    adresse cellulare code_postal courriel indirizzo mdp mot_de_passe salaire sesso sexe stipendio \
    adres adress anschrift gehalt geschlecht geslacht handy kennwort losenord passwort plz postleitzahl salaris \
    straat strasse telefon telefoon wachtwoord \
    adresi alamat cinsiyet eposta gaji haslo jenis_kelamin kata_sandi kod_pocztowy maas parola sifre telefonu \
    telepon ulica wynagrodzenie \
    parol адрес зарплата пароль почта телефон телефона улица";

/// The same in scripts whose words are matched as parts of a name: Chinese, Japanese, Korean, Arabic and Hindi.
pub const IN_OTHER_SCRIPTS: &str = "\
    姓名 姓氏 客户名 用户名 电话 電話 手机 手機 邮箱 郵箱 电子邮件 地址 住址 密码 密碼 身份证 身份證 身分證 护照 護照 生日 出生 \
    卡号 卡號 银行账号 工资 性别 \
    氏名 名字 苗字 顧客名 フリガナ ふりがな 携帯 メール 住所 郵便番号 パスワード 暗証番号 生年月日 誕生日 マイナンバー 旅券 \
    口座番号 カード番号 給与 性別 \
    성명 고객명 전화 휴대폰 이메일 주소 비밀번호 생년월일 주민등록번호 주민번호 여권 계좌번호 카드번호 급여 성별 \
    الاسم_الأول اسم_العائلة الاسم_الكامل اسم_العميل هاتف جوال بريد ميلاد كلمة_المرور كلمة_السر جواز الهوية راتب \
    उपनाम पूरा_नाम ग्राहक_नाम फ़ोन फोन मोबाइल ईमेल पता पासवर्ड जन्म पासपोर्ट वेतन";

/// What ends a name in those scripts that is only about something sensitive: a count, a flag or a type.
pub const ABOUT_IN_OTHER_SCRIPTS: &str = "数 数量 类型 状态 フラグ 区分 有無 여부 건수 id";

/// Sensitive at the end of any longer word, as in `workemail`.
pub const ENDINGS: &str = "\
    address adresse apikey birthdate dateofbirth email firstname fullname geburtsdatum lastname passport password \
    passwort phone phonenumber salary secret surname telefonnummer token";

/// Words that only end like one of those.
pub const LOOK_ALIKES: &str = "earphone headphone iphone microphone saxophone smartphone";

pub const ABOUT_BEFORE: &str = "\
    count has is n num total \
    cantidad qtd tem tiene tipo nb anzahl hat ist aantal heeft liczba jumlah количество";

pub const ABOUT_AFTER: &str = "\
    at campaign clicks count country date enabled flag id key kind opens orders rate revenue sent sessions sk status \
    time timestamp type users valid verified \
    enviado valido verificado valide verifie anzahl typ";

/// The word for a name, which is personal only beside a word for a person.
pub const NAME: &str =
    "name nm nombre nome nom naam namn nazwa adi isim nama imya имя 名前 名称 이름 الاسم नाम";

/// Those whose name is personal, as a product's is not.
pub const PEOPLE: &str = "\
    applicant assignee author beneficiary borrower buyer candidate cardholder client contact cust customer doctor \
    donor driver emp employee father guardian guest holder lead manager member mother owner passenger patient payee \
    payer people person recipient reviewer sender spouse staff student subscriber teacher user visitor \
    alumno aluno cliente contacto contato empleado funcionario paciente persona pessoa titular usuario \
    clienti dipendente employe paziente personne salarie utente utenti utilisateur \
    benutzer gebruiker inhaber klant klanten kontoinhaber kund kunde kunden medewerker mitarbeiter nutzer patienten \
    personen \
    calisan hasta karyawan klient klienta kullanici musteri pasien pelanggan pengguna pracownika \
    клиент клиента клиенты пациента пользователя сотрудника";

/// These make a name personal too, though a table that is called so is not one of people.
pub const KINDS_OF_NAME: &str = "bill billing delivery legal preferred real ship shipping";

/// What may stand between a name and its person.
pub const LINKS: &str = "of the to da de del der des di do du la le van";

/// Other words that are often run together with those above, as in `homephoneno`.
pub const NEIGHBOURS: &str = "\
    alt business digest encrypted four hash hashed home line mailing new no nr nummer numero old personal plain \
    primary raw salt secondary text value work";
