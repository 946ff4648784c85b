from wtforms.form import Form, StringField
