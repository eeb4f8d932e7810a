from allauth.account import views as account
from django.urls import path

from frontend.views import accounts

urlpatterns = [
    path("sign-in/<int:pk>/<str:token>/", accounts.sign_in_by_link, name="sign-in-link"),
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/signup/", account.signup, name="account_signup"),
    path("accounts/inactive/", account.account_inactive, name="account_inactive"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("accounts/password/", account.password_change, name="account_change_password"),
    path("accounts/password/set/", account.password_set, name="account_set_password"),
]
